import { comparison } from "../harness/comparison.ts";
import { longhaul, officialSdk } from "../harness/contenders.ts";
import { shortTask } from "../harness/jobs.ts";

export default comparison({
  title: "Short tasks, 1 client",
  job: shortTask,
  clients: 1,
  contenders: [longhaul("SQLite"), officialSdk("SQLite"), officialSdk("memory")],
});
