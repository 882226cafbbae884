// The dialog that submits a file.

import * as api from "./api.js";
import { byId } from "./dom.js";
import { bytes, cause } from "./format.js";

/** The coordinator's. A browser that is refused in mid-upload would report only a broken connection. */
const MAX_FILE_BYTES = 2 ** 30;

export function setUpSubmitting() {
  const dialog = byId("submit-dialog", HTMLDialogElement);
  const form = byId("submit-form", HTMLFormElement);
  const error = byId("submit-error", HTMLElement);
  const send = byId("send", HTMLButtonElement);
  byId("open-submit", HTMLButtonElement).onclick = () => dialog.showModal();
  byId("close-submit", HTMLButtonElement).onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    error.hidden = true;
    Object.assign(send, { disabled: true, textContent: "Checking…" });
    try {
      location.hash = `#/jobs/${(await submit(form)).id}`;
      form.reset();
      dialog.close();
    } catch (problem) {
      Object.assign(error, { hidden: false, textContent: `Not accepted: ${cause(problem)}` });
      if (!dialog.open) dialog.showModal();
    }
    Object.assign(send, { disabled: false, textContent: "Submit" });
  };
}

/** @param {HTMLFormElement} form */
function submit(form) {
  const [file] = byId("file", HTMLInputElement).files ?? [];
  if (file.size > MAX_FILE_BYTES) throw new Error(`the file is over the limit of ${bytes(MAX_FILE_BYTES)}`);
  return api.submit(file, new URLSearchParams([...new FormData(form)].map(([name, text]) => [name, String(text)])));
}
