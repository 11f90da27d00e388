/** The only commands of the manual that are not run: the section, how each begins, and why not. */
export const LEFT_OUT = [
  ["README.md#longhaul", /npm ci/, "CI itself begins with it"],
  ["README.md#longhaul", /npm test/, "It is what runs this test"],
  ["docs/serving.md#starting-a-project", /npm install/, "It needs the registry"],
  ["docs/conformance.md#running-the-kits", /pytest/, "It needs the kits' checkouts"],
  ["docs/performance.md#performance", /npm run bench/, "It fetches peers, and needs quiet"],
  ["docs/failures.md#the-soak", /npm run soak/, "Its shortest run takes a minute"],
  ["docs/failures.md#the-chaos-run", /npm run chaos(?!.*--seed)/, "The seeded one stands for all"],
];

/** A sample without those commands. Each ends with its line, or at `&&`. */
export function runnablePartOf({ section, code }) {
  return LEFT_OUT.filter(([name]) => name === section)
    .map(([, start]) => new RegExp(String.raw`^${start.source}(\\\n|.)*?(&& |\n)`, "gm"))
    .reduce((text, command) => text.replace(command, ""), code);
}
