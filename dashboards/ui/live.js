// The stream of events, and the refreshes that it prompts.
import { pause, send, withQuery } from "./api.js";

export const KEPT = 500;
const SILENCE_MS = 60_000;
const QUIET_REFRESH_MS = 10_000;

// Newest first.
export const events = [];

async function read(onOpen, onEvents) {
  const line = new AbortController();
  let watchdog;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => line.abort(), SILENCE_MS);
  };
  expectMore();
  const address = withQuery("v1/events", events.length ? { after: events[0].id } : { last: KEPT });
  const reader = (await send("GET", address, { signal: line.signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  onOpen();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; expectMore()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    const fresh = lines.filter((text) => text.startsWith("data:")).slice(-KEPT);
    events.unshift(...fresh.map((text) => JSON.parse(text.slice(5))).reverse());
    events.splice(KEPT);
    if (fresh.length) onEvents();
  }
}

// Never returns. After a break it goes on from the last event that it saw.
export async function follow(onConnection, onEvents) {
  for (let failures = 0; ; failures++) {
    const opened = () => {
      failures = 0;
      onConnection(true);
      onEvents();
    };
    await read(opened, onEvents).catch(() => null);
    onConnection(false);
    await pause(Math.min(500 * 2 ** failures, 8000) * (0.75 + Math.random() / 2));
  }
}

// Runs one refresh at a time, and rests longer after a slow one, so that a storm of events costs the service little.
// Measurements and loads change with no event, so it also runs now and then unasked.
// `now` cuts the rest short, for what the user has just done.
export function refresher(work) {
  let [due, busy, hurry] = [false, false, null];
  async function soon() {
    due = true;
    while (due && !busy && !document.hidden) {
      [due, busy] = [false, true];
      const [start, hurried] = [performance.now(), new Promise((resolve) => (hurry = resolve))];
      await work();
      await Promise.race([hurried, pause(Math.min(Math.max(500, 4 * (performance.now() - start)), QUIET_REFRESH_MS))]);
      busy = false;
    }
  }
  function now() {
    hurry?.();
    soon();
  }
  setInterval(soon, QUIET_REFRESH_MS);
  document.addEventListener("visibilitychange", soon);
  return { soon, now };
}
