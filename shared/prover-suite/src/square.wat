;; A witness calculator with circom's interface, for the circuit in square.rs, which fills in the
;; words in capitals. It squares only the low 32 bits of x.
(module
  (import "runtime" "exceptionHandler" (func $raise (param i32)))
  (import "runtime" "printErrorMessage" (func $print_error))
  (import "runtime" "showSharedRWMemory" (func $log))

  ;; The buffer is at 0, the prime at 32, the message at 64, and wire i at 128 + 32 i.
  (memory (export "memory") PAGES)
  (data (i32.const 32) "PRIME")
  (data (i32.const 64) "Error in template Square_0 line: 7\n")
  (global $given (mut i32) (i32.const 0))
  (global $next_char (mut i32) (i32.const 64))

  (func (export "getVersion") (result i32) (i32.const 2))
  (func (export "getFieldNumLen32") (result i32) (i32.const 8))
  (func (export "getSharedRWMemoryStart") (result i32) (i32.const 0))
  (func (export "getRawPrime") (memory.copy (i32.const 0) (i32.const 32) (i32.const 32)))
  (func (export "getWitnessSize") (result i32) (i32.add (i32.const BITS) (i32.const 3)))
  (func $input_size (export "getInputSize") (result i32) (i32.add (i32.const BITS) (i32.const 1)))
  (func (export "init") (param i32) (i32.store (call $wire (i32.const 0)) (i32.const 1)))

  (func $wire (param $i i32) (result i32)
    (i32.add (i32.const 128) (i32.mul (local.get $i) (i32.const 32))))

  (func (export "getWitness") (param $i i32)
    (memory.copy (i32.const 0) (call $wire (local.get $i)) (i32.const 32)))

  (func (export "getMessageChar") (result i32)
    (i32.load8_u (global.get $next_char))
    (global.set $next_char (i32.add (global.get $next_char) (i32.const 1))))

  (func $size (export "getInputSignalSize") (param $high i32) (param $low i32) (result i32)
    (local $hash i64)
    (local.set $hash
      (i64.or (i64.shl (i64.extend_i32_u (local.get $high)) (i64.const 32)) (i64.extend_i32_u (local.get $low))))
    ;; The FNV-1a hashes of "x" and "bits".
    (if (i64.eq (local.get $hash) (i64.const 0xaf63f54c86021707)) (then (return (i32.const 1))))
    (if (i64.eq (local.get $hash) (i64.const 0xded7279bd0c73d19)) (then (return (i32.const BITS))))
    (i32.const 0))

  (func (export "setInputSignal") (param $high i32) (param $low i32) (param $index i32)
    (local $size i32) (local $is_bit i32)
    (local.set $size (call $size (local.get $high) (local.get $low)))
    (if (i32.eqz (local.get $size)) (then (call $raise (i32.const 1))))
    (if (i32.ge_u (local.get $index) (local.get $size)) (then (call $raise (i32.const 6))))
    (local.set $is_bit (i32.ne (local.get $size) (i32.const 1)))
    (call $log)
    (if (i32.and (local.get $is_bit) (i32.gt_u (i32.load (i32.const 0)) (i32.const 1)))
      (then (call $print_error) (call $raise (i32.const 4))))
    (memory.copy
      (call $wire (i32.add (i32.add (i32.const 2) (local.get $is_bit)) (local.get $index)))
      (i32.const 0)
      (i32.const 32))
    (global.set $given (i32.add (global.get $given) (i32.const 1)))
    (if (i32.eq (global.get $given) (call $input_size)) (then (call $run))))

  (func $run
    (local $x i64)
    (local.set $x (i64.load32_u (call $wire (i32.const 2))))
    (loop $for_ever (br_if $for_ever (i64.eq (local.get $x) (i64.const ENDLESS))))
    (loop $take_memory
      (if (i64.eq (local.get $x) (i64.const GREEDY))
        (then (drop (memory.grow (i32.const 16))) (br $take_memory))))
    (i64.store (call $wire (i32.const 1)) (i64.mul (local.get $x) (local.get $x)))))
