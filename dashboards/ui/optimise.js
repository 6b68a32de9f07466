// Re-optimising: a preview first, and moves only when the operator says so.
import { call, get, outcome, path, tickets } from "./api.js";
import { differences, withOutcome } from "./comparison.js";
import {
  ask,
  button,
  cards,
  counted,
  explain,
  field,
  form,
  heading,
  money,
  muted,
  note,
  row,
  section,
  select,
} from "./widgets.js";

const SEARCHES = [
  ["2s", "2 s"],
  ["10s", "10 s"],
  ["60s", "1 min"],
  ["600s", "10 min"],
];

export async function optimiseView({ page, id }) {
  const { currency, horizon_months } = await get("catalogue");
  const [report, tables] = [element("div", { role: "status" }), element("div")];
  const ticket = tickets();
  const search = async (request) => void show(await call("POST", "optimisations", request));
  const effort = field("Search for", select(SEARCHES, { name: "time_limit", value: "10s" }));
  const about = muted("Looks for a cheaper way to carry the same chains. Nothing moves until you apply the preview.");
  page.append(
    heading("Re-optimise"),
    section(null, about, Object.assign(form(effort, { verb: "Preview", work: search }), { className: "inline" })),
    report,
    tables,
  );

  function confirm(preview, moves, decision) {
    const work = async () => {
      const operation = await call("POST", path`optimisations/${preview}/apply`);
      fill(decision, muted("Moving the chains…"));
      const done = () => fill(decision, element("p", { className: "verdict good" }, "The preview has been applied."));
      outcome(operation, () => page.isConnected).then(done, (problem) => fill(decision, explain(problem)));
    };
    const effect =
      "Each chain's new route is set up before its old one goes. Chains that have changed since the preview stay where they are.";
    ask(`Move ${counted(moves, "chain")}?`, muted(effect), { verb: "Apply", tone: "danger", work });
  }

  async function show(operation) {
    const newest = ticket();
    const wanted = () => newest() && page.isConnected;
    if (!wanted()) return;
    history.replaceState(null, "", path`#/optimise/${operation.id}`);
    fill(report, section(null, muted("Searching…")));
    tables.replaceChildren();
    const answer = await outcome(operation, wanted).catch((problem) => void (wanted() && fill(report, explain(problem))));
    if (!answer || !wanted()) return;
    const lost = withOutcome(answer, "lost").length;
    const apply = button("Apply", () => confirm(operation.id, answer.moves, decision), { className: "primary" });
    const decision = section(
      null,
      answer.moves ? row(apply, muted("This is a preview. Nothing has moved.")) : "The search found nothing worth moving.",
    );
    const share = answer.cost_before ? `${percent(Math.abs(answer.cost_change) / answer.cost_before)} of today's` : "";
    const figures = cards(
      ["Cost now", money(answer.cost_before, currency), `over ${horizon_months} months`],
      ["Cost afterwards", money(answer.cost_after, currency), `over ${horizon_months} months`],
      ["Change", money(answer.cost_change, currency, "exceptZero"), share],
      ["Chains to move", count(answer.moves), `${counted(answer.instances.length, "instance")} would change`],
    );
    fill(
      report,
      figures,
      lost > 0 && note(`The search found no place for ${counted(lost, "chain")}. They stay where they are.`),
      decision,
    );
    tables.replaceChildren(...differences(answer));
  }

  if (id) show(await get(path`operations/${id}`));
}
