import { listenForKeys, showKeys } from "./keys.js";
import { alertPage } from "./pages/alert.js";
import { alertsPage } from "./pages/alerts.js";
import { framePage } from "./pages/frame.js";
import { sourcePage } from "./pages/source.js";
import { sourcesPage } from "./pages/sources.js";
import { topPage } from "./pages/top.js";
import { signOut } from "./parts/actions.js";
import { start } from "./router.js";

start([
  { path: /^\/$/, page: sourcesPage, section: "sources" },
  { path: /^\/sources\/([^/]+)$/, page: sourcePage, section: "sources" },
  { path: /^\/top$/, page: topPage, section: "top" },
  { path: /^\/frames\/([^/]+)$/, page: framePage, section: "top" },
  { path: /^\/alerts$/, page: alertsPage, section: "alerts" },
  { path: /^\/alerts\/([^/]+)$/, page: alertPage, section: "alerts" },
]);
listenForKeys();
document.querySelector("#keys").onclick = showKeys;
document.querySelector("#sign-out").onclick = signOut;
