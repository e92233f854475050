// The panel of the sensors' states and the daemon's warnings.

import { h } from "./dom.js";
import { toneOf, unknown } from "./panel-parts.js";
import * as words from "./words.js";

export function health(report, snapshot) {
  if (!report?.current) return unknown("Health");
  const listed = (counters) =>
    Object.entries(counters)
      .filter(([, value]) => value)
      .map(([name, value]) => `${name} ${Number(value.toFixed(2))}`)
      .join(", ");
  const details = report.sensors.map((sensor) => [
    h("b", sensor.name, " "),
    [sensor.kind, words.amount(sensor.rate_hz, "Hz"), sensor.backend].filter(Boolean).join(", "),
    h("small", " ", listed(sensor.counters)),
  ]);
  const ailing = report.sensors.filter((sensor) => sensor.reason);
  const aboutSensor = (reason) =>
    report.sensors.some((sensor) => reason.startsWith(`${sensor.name} is ${sensor.state}`));
  const warnings = [...snapshot.alerting_reasons.filter((reason) => !aboutSensor(reason)), ...report.warnings];
  return [
    h("h2", h("span", "Health"), h("small", `up ${words.duration(report.uptime_s)}`)),
    h(
      "div.chips",
      report.sensors.map(({ name, state }) => h(`span.chip.${toneOf(state)}`, `${name} ${state.toUpperCase()}`)),
    ),
    h(
      "div",
      ailing.map(({ name, state, reason }) => h(`p.${toneOf(state)}`, `${name}: ${reason}`)),
    ),
    h(
      "div",
      warnings.map((warning) => h("p.caution", warning)),
    ),
    h(
      "details",
      h("summary", "Rates and counters"),
      details.map((line) => h("p", line)),
      h("small", listed(report.counters)),
    ),
  ];
}
