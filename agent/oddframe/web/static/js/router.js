// Shows the page that the address names, and keeps it fresh.
//
// A page is an async generator of views, `{title, body, again}`. It may yield a second one once slower data has
// come; `again` asks for the next refresh sooner than usual.

import { get, Refusal } from "./api.js";
import { nodes, patch } from "./dom.js";
import { clock, now, sentence } from "./format.js";
import { warnings } from "./parts/warnings.js";
import { failed, loading, signIn } from "./states.js";

const REFRESH = 5000;
const SLOW = 150;
const main = document.querySelector("main");
const stale = document.querySelector("#stale");

const NOWHERE = {
  path: /^/,
  async *page({ status }) {
    await status;
    throw new Refusal(404, "there is no page at this address");
  },
};

let routes = [];
let turn = 0;
let timer;
let drawn = {};

export function start(table) {
  routes = table;
  history.scrollRestoration = "manual";
  if (/^(\/[^/]+)+\/$/.test(location.pathname))
    history.replaceState(null, "", location.pathname.slice(0, -1) + location.search);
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

/** For a change of the address that needs no new data. */
export function redraw(address, view) {
  history.replaceState(null, "", address);
  patch(main, nodes(view().body));
  drawn.address = location.href;
}

export async function refresh() {
  const mine = ++turn;
  const route = routes.find(({ path }) => path.test(location.pathname)) ?? NOWHERE;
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
  if (mine === turn) timer = setTimeout(() => document.hidden || refresh(), again);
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
  const known = await status.catch((error) => (error.status === 401 ? {} : null));
  if (!known) return;
  document.querySelector("#sign-out").hidden = !known.needs_token;
  badge.textContent = known.firing;
  badge.hidden = !known.firing;
  patch(document.querySelector("#warnings"), warnings(known));
}
