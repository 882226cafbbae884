// Times risc0-groth16-sys with its key loaded. Its own entry point loads the key for each proof, so this uses the
// classes behind that. It does not verify.
//
//   peer CIRCUIT.zkey WITNESS.wtns
#include <chrono>
#include <fstream>
#include <map>
#include <string>

#include "ffi.cu"

constexpr int PROOFS = 7;
constexpr uint32_t KEY_SECTIONS = 10, WITNESS_VALUES = 2;

using Sections = std::map<uint32_t, std::string>;

template <class T> T read_number(std::istream& file) {
    T number = 0;
    file.read((char*)&number, sizeof number);
    return number;
}

template <class T> void append_number(std::string& bytes, T number) { bytes.append((char*)&number, sizeof number); }

Sections read_sections(const char* path) {
    std::ifstream file;
    file.exceptions(std::ios::failbit);
    file.open(path, std::ios::binary);
    // Its letters and its version.
    file.ignore(8);
    Sections sections;
    for (uint32_t left = read_number<uint32_t>(file); left > 0; left--) {
        std::string& section = sections[read_number<uint32_t>(file)];
        section.resize(read_number<uint64_t>(file));
        file.read(section.data(), section.size());
    }
    return sections;
}

// The peer takes only a key with all its sections, in order.
std::string key_in_order(Sections sections) {
    std::string key = "zkey";
    append_number(key, uint32_t{1});
    append_number(key, KEY_SECTIONS);
    for (uint32_t number = 1; number <= KEY_SECTIONS; number++) {
        append_number(key, number);
        append_number(key, uint64_t{sections[number].size()});
        key += sections[number];
    }
    return key;
}

int main(int count, char** arguments) {
    if (count != 3) return fputs("usage: peer CIRCUIT.zkey WITNESS.wtns\n", stderr), 2;
    std::string key = key_in_order(read_sections(arguments[1]));
    std::string witness = read_sections(arguments[2])[WITNESS_VALUES];
    SRS srs(0, (const byte*)key.data(), key.size());
    groth16_prover prover(srs);
    for (int nth = 0; nth < PROOFS; nth++) {
        auto started = std::chrono::steady_clock::now();
        prover.prove((const fr_t*)witness.data());
        std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - started;
        printf("peer %.1fms\n", time.count());
    }
}
