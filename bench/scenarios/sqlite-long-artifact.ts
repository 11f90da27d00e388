import { comparison } from "../harness/comparison.ts";
import { longhaul, officialSdk } from "../harness/contenders.ts";
import { streamOf } from "../harness/jobs.ts";

export default comparison({
  title: "One artifact of 2,000 chunks",
  job: streamOf(2000),
  clients: 1,
  contenders: [longhaul("SQLite"), officialSdk("SQLite"), officialSdk("memory")],
});
