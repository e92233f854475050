// The shell: the socket, the controls, and what is drawn when.

import { showCameras, shrinkCameras } from "./cameras.js";
import { now, since } from "./clock.js";
import { contactsOf } from "./contacts.js";
import { searchedCells } from "./coverage.js";
import { byId, fill } from "./dom.js";
import { Feed } from "./feed.js";
import { outlook } from "./geometry.js";
import { Link } from "./link.js";
import * as goals from "./panel-goals.js";
import { health } from "./panel-health.js";
import { toneOf } from "./panel-parts.js";
import { traffic } from "./panel-traffic.js";
import * as panels from "./panels.js";
import { readColours } from "./pen.js";
import { Range, neededM } from "./range.js";
import { drawScope } from "./scope.js";
import { drawSky } from "./sky.js";
import { play, toggleSound } from "./sound.js";
import { Trails } from "./trails.js";
import { LEVELS, MODES, distance, faultWords } from "./words.js";

const TICK_S = 0.2;
const FROZEN_MS = 2000;
const TAP_PX = 30;

const [feed, trails, range] = [new Feed(), new Trails(), new Range()];
const chosen = { northUp: null, track: null };
let [link, token, contacts, places] = [null, "", [], []];
let [shownAt, deadMan] = [null, null];
let announced = { blind: true, levels: new Map() };

function connect(newToken) {
  token = newToken;
  link?.close();
  link = new Link("feed", token, receive, (why) => {
    feed.close(why);
    show();
  });
}

function receive(head, _, answeredAt) {
  if (head.snapshot && head.snapshot.run_id !== feed.snapshot?.run_id) chosen.track = null;
  feed.answer(head, answeredAt);
  if (head.snapshot) {
    contacts = contactsOf(head.snapshot, feed.all("leader", now()).find((leader) => leader.current)?.track_id);
    trails.add(head.snapshot, contacts);
  }
  show();
}

function isNorthUp({ ownship: own }) {
  return chosen.northUp ?? (own?.lat_deg != null && (own.yaw_rad == null || own.roll_rad == null));
}

function sceneAt(at) {
  const { snapshot } = feed;
  const view = outlook(snapshot.ownship, isNorthUp(snapshot));
  const [leader, landing] = ["leader", "landing"].map((topic) => feed.all(topic, at).find((each) => each.current));
  const searched = snapshot.coverage.map((coverage) => ({ coverage, cells: searchedCells(coverage, view) }));
  return { snapshot, contacts, view, leader, landing, searched, trails, range, selected: chosen.track };
}

function show() {
  const at = (shownAt = now());
  const fault = feed.fault(at);
  const scene = fault ? null : sceneAt(at);
  announce(scene?.snapshot);
  showState(fault, at);
  showCameras(feed.all("health", at)[0], contacts, token, at);
  if (document.hidden) return;
  showPanels(scene, at);
  if (scene) showDisplay(scene, at);
  // The browser's compositor runs this even if this script hangs. Only a whole update puts it off.
  deadMan?.cancel();
  deadMan = byId("frozen").animate({ opacity: [0, 1] }, { delay: FROZEN_MS, duration: 100, fill: "both" });
}

function showState(fault, at) {
  const { mode, alerting, alerts, seq } = feed.snapshot ?? {};
  // A hidden page is not drawn, so it must not come back showing what it last drew.
  document.body.dataset.feed = fault || document.hidden ? "dead" : "current";
  document.body.dataset.seq = seq ?? "";
  byId("mode").hidden = !MODES[mode];
  fill(byId("mode"), MODES[mode]);
  const state = fault ? "NO DATA" : `${mode === "live" ? "LIVE · " : ""}ALERTING ${alerting.toUpperCase()}`;
  byId("alerting").className = `chip ${toneOf(fault ?? alerting)}`;
  fill(byId("alerting"), state);
  const urgent = fault ? state : LEVELS[alerts[0]?.level];
  const title = [urgent, MODES[mode] && mode.toUpperCase(), "airwatch"].filter(Boolean).join(" · ");
  if (document.title !== title) document.title = title;
  fill(byId("cause"), fault && faultWords(fault, feed.ageS(at), feed.problem));
  byId("login").hidden = fault !== "token";
}

function showPanels(scene, at) {
  const [[leader], [landing], [report], gimbals] = ["leader", "landing", "health", "gimbal"].map((topic) =>
    feed.all(topic, at),
  );
  fill(byId("ownship"), scene && panels.ownship(scene.snapshot.ownship, feed.gap(at)));
  fill(byId("conflicts"), scene ? panels.conflicts(scene.snapshot) : panels.noConflictData(feed.snapshot));
  fill(byId("traffic"), traffic(scene));
  fill(byId("health"), health(report, feed.snapshot));
  fill(byId("leader"), goals.formation(leader, gimbals));
  fill(byId("landing"), landing && goals.landing(landing));
  for (const id of ["leader", "landing"]) byId(id).hidden = !byId(id).firstChild;
}

function showDisplay(scene, at) {
  range.fit(neededM(scene), at.steady);
  fill(byId("legend"), panels.legend(scene));
  fill(byId("unplaced"), panels.unplaced(scene));
  fill(byId("orientation"), isNorthUp(scene.snapshot) ? "North up" : "Nose up");
  fill(byId("range"), distance(range.metres));
  byId("auto-range").setAttribute("aria-pressed", range.automatic);
  places = drawScope(byId("scope"), scene);
  drawSky(byId("sky"), scene);
}

/** A new or raised alert sounds, and uncovers the display. So does the loss of alerting. */
function announce(snapshot) {
  const blind = !snapshot || snapshot.alerting === "unavailable";
  const raised = snapshot?.alerts.find((alert) => alert.level > (announced.levels.get(alert.track_id) ?? 0));
  if (raised) {
    play(Math.min(raised.level, 3));
    shrinkCameras();
    byId("conflicts").scrollTop = 0;
  } else if (blind && !announced.blind) play("lost");
  announced = { blind, levels: new Map(snapshot?.alerts.map((alert) => [alert.track_id, alert.level])) };
}

function select(id) {
  chosen.track = id === chosen.track ? null : id;
}

function setTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
  fill(byId("theme"), theme === "night" ? "Day" : "Night");
  readColours();
}

function onTap(id, action) {
  byId(id).addEventListener("click", (event) => {
    action(event);
    show();
  });
}

onTap("zoom-in", () => range.zoom(-1));
onTap("zoom-out", () => range.zoom(1));
onTap("auto-range", () => (range.automatic ? range.zoom(0) : range.release()));
onTap("orientation", () => (chosen.northUp = !isNorthUp(feed.snapshot)));
onTap("theme", () => setTheme(localStorage.theme === "night" ? "day" : "night"));
onTap("sound", ({ currentTarget: button }) => {
  const on = toggleSound();
  button.setAttribute("aria-pressed", on);
  fill(button, on ? "Sound on" : "Sound off");
});
onTap("scope", ({ offsetX, offsetY }) => {
  const away = ({ at }) => Math.hypot(at[0] - offsetX, at[1] - offsetY);
  select(places.filter((place) => away(place) < TAP_PX).sort((a, b) => away(a) - away(b))[0]?.id ?? null);
});
for (const id of ["traffic", "conflicts"]) {
  onTap(id, ({ target }) => {
    const row = target.closest("[data-track]");
    if (row) select(Number(row.dataset.track));
  });
}
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  connect((localStorage.token = byId("token").value.trim()));
  byId("token").value = "";
});

function keepAwake() {
  if (!document.hidden) navigator.wakeLock?.request("screen").catch(() => {});
}

document.addEventListener("visibilitychange", () => {
  keepAwake();
  show();
});
setInterval(() => {
  link.check(now());
  if (since(shownAt, now()) > TICK_S) show();
}, 500 * TICK_S);
setTheme(localStorage.theme ?? "day");
keepAwake();
connect(localStorage.token ?? "");
show();
