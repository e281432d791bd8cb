// The form that asks for a key.

import { session } from "./api.js";
import { $ } from "./dom.js";

export function askForKey(problem = "") {
  session.key = null;
  $("sign-in").hidden = false;
  $("sign-out").hidden = true;
  complain(problem);
}

export function onKey(signedIn) {
  $("sign-in").onsubmit = (event) => {
    event.preventDefault();
    const key = $("key").value.trim();
    if (/[^ -~]/.test(key)) return complain("A key has only Latin letters, digits and signs. Check the keyboard's language.");
    session.key = key;
    $("key").value = "";
    $("sign-in").hidden = true;
    signedIn();
  };
}

function complain(problem) {
  $("key-problem").textContent = problem;
  $("key").ariaInvalid = problem ? "true" : null;
  $("key").focus();
}
