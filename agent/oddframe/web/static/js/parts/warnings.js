// What is wrong with oddframe itself. Every page shows it, since a quiet page would pass for good news.

import { h } from "../dom.js";
import { at, count } from "../format.js";
import { name } from "./layout.js";

/** `status` is from the API. */
export const isUnwatched = (status) => status.agent_stopped || status.rules_off;

/** A source's state, which is only "normal" if something would have said otherwise. */
export const stateOf = ({ state }, status) =>
  isUnwatched(status) && (state === "normal" || state === "warming up") ? "unwatched" : state;

export function warnings(status) {
  const { failing = [], refused_settings: refused } = status;
  const [lacking, ...others] = Object.entries(status.without_features ?? {});
  const texts = [
    status.agent_stopped && [
      "No agent has run on this database since ",
      at(status.agent_seen_at),
      ", so nothing is being watched.",
    ],
    status.rules_off && "Every rule that could raise an alert is turned off.",
    refused && [
      "The settings file was refused at ",
      at(refused.at),
      ", so the old rules stay: ",
      name(refused.error),
    ],
    lacking && [
      name(lacking[0]),
      others.length ? ` and ${count(others.length, "other source")} are` : " is",
      " judged by pixels alone, without pretrained features: ",
      name(lacking[1]),
    ],
    ...failing.map(({ receiver, since, error, waiting }) => [
      ["Delivery to ", name(receiver), " has failed since ", at(since)],
      [` (${waiting ? `${count(waiting, "notification")} waiting` : "given up"}): `, name(error)],
    ]),
  ];
  return texts.filter(Boolean).map((text) => h("p", null, text));
}
