// Signing in, and the view that the address names.
//
// A view is called with its `page` element, `me`, the address's `id` and `query`, and `refresh` to ask for one.
// It may return a function, which is then called at once and whenever something may have changed.
import { get, session } from "./api.js";
import { chainView } from "./chain.js";
import { chainsView } from "./chains.js";
import { failoverView } from "./failover.js";
import { formView } from "./form.js";
import { auditView, eventsView } from "./history.js";
import { follow, refresher } from "./live.js";
import { networkView } from "./network.js";
import { optimiseView } from "./optimise.js";
import { devicesView, linksView } from "./parts.js";
import { scalingView } from "./scaling.js";
import { tenantsView } from "./tenants.js";
import { whatIfView } from "./whatif.js";
import { explain } from "./widgets.js";

const VIEWS = {
  network: { title: "Network", view: networkView, operator: true },
  chains: { title: "Chains", view: chainsView },
  chain: { title: "Chain", view: chainView, under: "chains" },
  new: { title: "New chain", view: formView, under: "chains" },
  change: { title: "Change a chain", view: formView, under: "chains" },
  devices: { title: "Devices", view: devicesView, operator: true },
  links: { title: "Links", view: linksView, operator: true },
  failover: { title: "Failover", view: failoverView, operator: true },
  scaling: { title: "Scaling", view: scalingView, operator: true },
  whatif: { title: "What-if", view: whatIfView, operator: true },
  optimise: { title: "Re-optimise", view: optimiseView, operator: true },
  tenants: { title: "Tenants", view: tenantsView, operator: true },
  events: { title: "Events", view: eventsView },
  audit: { title: "Audit", view: auditView, operator: true },
};
const FAREWELL = "nfweave.farewell";
const REFUSED = "The token is unknown, expired or revoked.";
const find = (selector) => document.querySelector(selector);

// Loading the page again leaves nothing of one caller for the next.
function signOut(reason = "") {
  session.end();
  sessionStorage.setItem(FAREWELL, reason);
  location.reload();
}

function run(me) {
  const allowed = new Map(Object.entries(VIEWS).filter(([, { operator }]) => me.operator || !operator));
  let shown = null;

  // A view that could not open, as while the service is down, is opened again by the next refresh.
  async function update() {
    const mine = shown;
    let trouble = null;
    try {
      mine.opening ??= mine.open();
      const load = await mine.opening.catch((error) => {
        mine.opening = null;
        throw error;
      });
      await load?.();
    } catch (error) {
      trouble = explain(error);
    }
    if (mine === shown) fill(find("#trouble"), trouble);
  }
  const refresh = refresher(update);

  function navigate() {
    const [place, query] = location.hash.slice(2).split("?");
    const [asked, id] = place.split("/");
    const name = allowed.has(asked) ? asked : allowed.keys().next().value;
    const { title, view, under = name } = allowed.get(name);
    const tab = ([key, each]) => element("a", { href: `#/${key}`, ariaCurrent: key === under ? "page" : null }, each.title);
    const page = element("div");
    document.title = `${title} · nfweave`;
    fill(find("nav"), [...allowed].filter(([, each]) => !each.under).map(tab));
    fill(find("#trouble"));
    find("main").replaceChildren(page);
    find("main").focus({ preventScroll: true });
    scrollTo(0, 0);
    const open = async () => {
      page.replaceChildren();
      return view({ page, me, id, query: new URLSearchParams(query), refresh: refresh.now });
    };
    shown = { open };
    update();
  }

  find("#sign-in").remove();
  find("#top").hidden = false;
  find("#who").textContent = me.operator ? "Operator" : me.tenant;
  find("#simulated").hidden = me.driver !== "simulated";
  find("#sign-out").onclick = () => signOut();
  session.addEventListener("refused", () => signOut(REFUSED), { once: true });
  addEventListener("hashchange", navigate);
  navigate();
  const connection = find("#connection");
  follow(
    (live) => Object.assign(connection, { className: live ? "good" : "bad", textContent: live ? "Live" : "Reconnecting" }),
    refresh.soon,
  );
}

function askForToken(reason) {
  const form = find("#sign-in");
  form.hidden = false;
  fill(form.querySelector("[role=alert]"), reason ? element("p", { className: "bad" }, reason) : null);
  form.elements.token.select();
  form.onsubmit = (event) => {
    event.preventDefault();
    const token = form.elements.token.value.trim();
    if (!/^[!-~]+$/.test(token)) return askForToken("A token has no spaces or accents.");
    session.begin(token);
    signIn();
  };
}

function signIn() {
  get("me").then(run, (problem) => {
    if (problem.status === 401) session.end();
    askForToken(problem.status === 401 ? REFUSED : problem.message);
  });
}

if (session.token()) signIn();
else askForToken(sessionStorage.getItem(FAREWELL));
sessionStorage.removeItem(FAREWELL);
