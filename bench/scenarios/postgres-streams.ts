import { comparison } from "../harness/comparison.ts";
import { longhaul, officialSdk } from "../harness/contenders.ts";
import { streamOf } from "../harness/jobs.ts";

export default comparison({
  title: "16 streams of 200 chunks",
  job: streamOf(200),
  clients: 16,
  contenders: [longhaul("PostgreSQL"), officialSdk("PostgreSQL")],
});
