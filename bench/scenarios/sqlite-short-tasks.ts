import { comparison } from "../harness/comparison.ts";
import { longhaul, officialSdk } from "../harness/contenders.ts";
import { shortTask } from "../harness/jobs.ts";

export default comparison({
  title: "Short tasks, 64 clients",
  job: shortTask,
  clients: 64,
  contenders: [longhaul("SQLite"), officialSdk("SQLite"), officialSdk("memory")],
});
