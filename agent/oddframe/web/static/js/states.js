// The views that stand in for a page: loading, empty, failed and signed out.

import { send } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";

export function state(title, ...body) {
  const icon = h("img", { src: "/static/icon.svg", alt: "", width: 44, height: 44 });
  return { title, body: [h("div.state", null, icon, h("h1", null, title), body)] };
}

export function loading() {
  const blocks = [1, 2, 3].map(() => h("div.skeleton"));
  return { title: "Loading", body: [h("div.stack", { role: "status", "aria-label": "Loading" }, blocks)] };
}

export function noSources() {
  return state(
    "No frames yet",
    h("p", null, "Start an agent on this database, and its sources will appear here by themselves."),
    h("code", null, "oddframe run --folder ./images"),
    h("code", null, "oddframe run --kafka localhost:9092 --topic frames"),
    h("p", null, "For a look around with simulated cameras, try ", h("code", null, "oddframe demo"), "."),
  );
}

export function failed(error, retry) {
  const why = h("p", { role: "alert" }, sentence(error.message));
  if (error.status === 404 || error.status === 422) {
    const title = error.status === 404 ? "Not found" : "This link is not valid";
    return state(title, why, h("a.button", { href: "/" }, "Go to the sources"));
  }
  return state("Cannot load this page", why, h("button", { onclick: retry }, "Try again"));
}

export function signIn(done) {
  async function onsubmit(event) {
    event.preventDefault();
    const form = event.currentTarget;
    try {
      await send("POST", "/session", { token: form.token.value.trim() });
      form.reset();
      done();
    } catch (error) {
      form.nextSibling.textContent = sentence(error.message);
      form.token.select();
    }
  }
  const field = { type: "password", name: "token", "aria-label": "Token", placeholder: "Token" };
  return state(
    "Sign in",
    h("p", null, "Enter the token that this server was started with."),
    h(
      "form.line",
      { onsubmit },
      h("input", { ...field, autocomplete: "current-password", required: true, autofocus: true }),
      h("button.primary", null, "Sign in"),
    ),
    h("div.odd", { role: "alert" }),
  );
}
