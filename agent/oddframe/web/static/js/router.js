// Shows the page that the address names, and keeps it fresh.
//
// A page is an async generator of views, `{title, body, again}`. It may yield a second one once slower data has
// come; `again` asks for the next refresh sooner than usual.

import { get } from "./api.js";
import { nodes, patch } from "./dom.js";
import { clock, now, sentence } from "./format.js";
import { failed, loading, signIn } from "./states.js";

const REFRESH = 5000;
const SLOW = 150;
const main = document.querySelector("main");
const stale = document.querySelector("#stale");

let routes = [];
let turn = 0;
let timer;
let drawn = {};

export function start(table) {
  routes = table;
  history.scrollRestoration = "manual";
  addEventListener("popstate", refresh);
  addEventListener("click", follow);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
}

export function navigate(address, { replace = false } = {}) {
  history.replaceState({ scrollY }, "");
  history[replace ? "replaceState" : "pushState"](null, "", address);
  return refresh();
}

export async function refresh() {
  const mine = ++turn;
  const route = routes.find(({ path }) => path.test(location.pathname));
  const [, id] = route.path.exec(location.pathname);
  const moved = drawn.path !== location.pathname;
  let again = REFRESH;
  clearTimeout(timer);
  if (moved) document.querySelector("dialog").close();
  if (moved) timer = setTimeout(() => draw(loading()), SLOW);
  for (const tab of document.querySelectorAll("nav [data-section]")) {
    tab.ariaCurrent = tab.dataset.section === route.section ? "page" : null;
  }
  const status = get("/status");
  updateBar(status);
  try {
    for await (const view of route.page({ id, query: new URLSearchParams(location.search), status })) {
      if (mine !== turn) return;
      draw(view, now());
      again = view.again ?? REFRESH;
    }
  } catch (error) {
    if (mine !== turn) return;
    if (error.status === undefined) reportError(error);
    if (error.status === 401) return draw(signIn(refresh));
    const passing = error.status === 0 || error.status >= 500;
    if (passing && drawn.freshAt && drawn.address === location.href) {
      stale.textContent = `Not updated since ${clock(drawn.freshAt)}. ${sentence(error.message)}`;
      stale.hidden = false;
    } else draw(failed(error, refresh));
  }
  if (mine === turn) timer = setTimeout(refreshWhenFree, again);
}

function refreshWhenFree() {
  if (document.hidden) return;
  if (main.querySelector(".brush:not([hidden]), .cursor:not([hidden])"))
    timer = setTimeout(refreshWhenFree, 500);
  else refresh();
}

function draw({ title, body }, freshAt) {
  clearTimeout(timer);
  const focused = document.activeElement;
  const href = focused?.getAttribute("href");
  if (drawn.path === location.pathname) {
    patch(main, nodes(body));
    // Rows may have changed places under the focus.
    if (
      href &&
      drawn.address === location.href &&
      (!focused.isConnected || focused.getAttribute("href") !== href)
    ) {
      main.querySelector(`[href="${CSS.escape(href)}"]`)?.focus({ preventScroll: true });
    }
  } else {
    main.replaceChildren(...nodes(body));
    if (drawn.path) main.focus({ preventScroll: true });
  }
  if (drawn.path !== location.pathname || !drawn.freshAt) scrollTo(0, history.state?.scrollY ?? 0);
  main.querySelector("[autofocus]")?.focus();
  document.title = `${title} · oddframe`;
  stale.hidden = true;
  drawn = { path: location.pathname, address: location.href, freshAt };
}

function follow(event) {
  const anchor = event.target.closest("a[href]");
  const plain = !(event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (plain && anchor?.origin === location.origin && routes.some(({ path }) => path.test(anchor.pathname))) {
    event.preventDefault();
    if (anchor.hash) main.focus();
    else navigate(anchor.href, { replace: anchor.href === location.href });
  }
}

async function updateBar(status) {
  const badge = document.querySelector("#firing");
  // The page itself reports a server that does not answer.
  const { firing, needs_token } = await status.catch(() => ({}));
  document.querySelector("#sign-out").hidden = !needs_token;
  badge.textContent = firing;
  badge.hidden = !firing;
}
