// Running clocks, and times as "5 min ago".

const DATE = new Intl.DateTimeFormat("en", { year: "numeric", month: "short", day: "numeric", timeZoneName: "short" });
// This machine's clock may be wrong, so times count from the service's.
const offset = document.body.dataset.now - Date.now() / 1000;

export const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone;

export function keepTimes() {
  showTimes();
  setInterval(showTimes, 1000);
}

export function showTimes() {
  const now = Date.now() / 1000 + offset;
  for (const clock of document.querySelectorAll("[data-since]")) write(clock, duration(now - clock.dataset.since));
  for (const time of document.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.title ||= date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
    write(time, ago(now - date / 1000) ?? DATE.format(date));
  }
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const minutes = Math.floor(whole / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${whole % 60} s` : `${whole} s`;
}

function ago(seconds) {
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 86400 ? `${Math.floor(seconds / 3600)} h ago` : null;
}
