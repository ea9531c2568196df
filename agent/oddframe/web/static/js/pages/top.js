// The gallery of the oddest frames. Its whole filter is in the address.

import { get } from "../api.js";
import { h } from "../dom.js";
import { clock, seconds } from "../format.js";
import { changed, choices, heading, nothing, pager, pin } from "../parts/layout.js";
import { gallery } from "../parts/pictures.js";
import { navigate } from "../router.js";
import { noSources } from "../states.js";

const PAGE = 24;
const USUAL = "24h";
const RANGES = ["1h", USUAL, "7d", "all"];
const OWN = ["by", "since", "until", "offset", "source", "where"];
const typed = { field: null, value: "" };

export async function* topPage({ query, status }) {
  const [by, until, offset] = [
    query.get("by") ?? "surprise",
    query.get("until"),
    Number(query.get("offset")),
  ];
  const chosen = query.getAll("source");
  // As in the API, any other name in the address is a field.
  const loose = [...query].filter(([key]) => !OWN.includes(key));
  const where = [...query.getAll("where"), ...loose.map((pair) => pair.join("="))];
  const filtered = (filters) =>
    changed({ ...Object.fromEntries(loose.map(([key]) => [key, null])), where: filters });
  const load = (from) =>
    get("/top", { k: PAGE, by, source: chosen, where, since: from !== "all" && from, until, offset });
  let since = query.get("since") ?? USUAL;
  let [oddest, { sources }, fields] = await Promise.all([load(since), status, get("/fields")]);
  if (!sources.length) return yield noSources();
  const widened = !oddest.items.length && !query.has("since");
  if (widened) oddest = await load((since = "all"));
  const custom = until || !RANGES.includes(since);
  const about = custom
    ? `From ${moment(since)} to ${until ? moment(until) : "now"}.`
    : widened && oddest.items.length > 0 && "Nothing is from the last day, so this is all time.";
  yield {
    title: "Oddest frames",
    body: [
      heading(
        [
          h("h1", null, "Oddest frames"),
          h("p.muted", null, "Each stands for its copies, or for a run of a camera's frames that show one thing. ", about),
        ],
        [
          picker(sources, chosen),
          choices(
            "Window",
            RANGES.map((range) => [
              range === "all" ? "All" : range,
              { since: range, until: null },
              range === since && !until,
            ]),
          ),
          pin(since, until),
          choices("Rank by", [
            ["Surprise", { by: null }, by === "surprise"],
            ["S", { by: "s" }, by === "s"],
          ]),
        ],
      ),
      fields.items.length > 0 && filters(fields.items, where, filtered),
      oddest.items.length
        ? gallery(oddest.items, { by, offset })
        : nothing(
            where.length
              ? "No scored frame in this window has these values."
              : "No scored frames in this window. A source that is warming up has none yet.",
          ),
      pager(offset, PAGE, Boolean(oddest.next)),
    ],
  };
}

function moment(text) {
  if (text === "all") return "the start";
  return text.includes("-") ? clock(seconds(text)) : `${text} ago`;
}

/** A form that adds a filter, and a button to remove each. */
function filters(fields, where, filtered) {
  // Kept here, since each refresh resets the controls.
  const oninput = ({ target }) => (typed[target.name] = target.value);
  const onsubmit = (event) => {
    event.preventDefault();
    const { field, value } = event.target.elements;
    const added = `${field.value}=${value.value.trim()}`;
    value.value = typed.value = "";
    navigate(filtered([...new Set([...where, added])]));
  };
  return h(
    "form.line",
    { "aria-label": "Filter by a field", style: { "margin-bottom": "16px" }, oninput, onsubmit },
    h(
      "select",
      { name: "field", "aria-label": "Field" },
      fields.map((name) => h("option", { value: name, selected: name === typed.field }, name)),
    ),
    h("input", { name: "value", value: typed.value, "aria-label": "Value", placeholder: "Value", required: true }),
    h("button", null, "Filter"),
    where.map((filter) =>
      h(
        "a.button",
        { href: filtered(where.filter((other) => other !== filter)), title: "Remove this filter" },
        h("bdi", null, filter.replace("=", " = ")),
        h("span.muted", { "aria-hidden": "true" }, "×"),
      ),
    ),
  );
}

function picker(names, chosen) {
  const onchange = ({ target }) => navigate(changed({ source: target.value }));
  return h(
    "select",
    { "aria-label": "Source", onchange },
    h("option", { value: "" }, "All sources"),
    chosen.length > 1 &&
      h("option", { value: "", selected: true, disabled: true }, `${chosen.length} sources`),
    names.map((name) =>
      h("option", { value: name, selected: chosen.length === 1 && chosen[0] === name }, name),
    ),
  );
}
