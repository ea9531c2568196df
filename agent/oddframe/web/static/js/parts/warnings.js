// What is wrong with oddframe itself. Every page shows it, since a quiet page would pass for good news.

import { h } from "../dom.js";
import { amount, at, count, duration, seconds } from "../format.js";
import { name } from "./layout.js";

/** `status` is from the API. */
export const isUnwatched = (status) => status.agent_stopped || status.rules_off || status.disk?.room === 0;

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
    !status.agent_stopped && diskTrouble(status.disk),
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

function diskTrouble(disk) {
  const advice = "Set retention.max_size, shorten retention.frames, or make room on the disk.";
  if (disk?.room === 0) return `The database's disk is full, so frames are neither stored nor watched. ${advice}`;
  return (
    disk?.full_at &&
    `The database is growing towards ${amount(disk.final_size)}, which does not fit: its disk will be full in ` +
      `about ${duration(seconds(disk.full_at) - seconds(disk.at))}. ${advice}`
  );
}
