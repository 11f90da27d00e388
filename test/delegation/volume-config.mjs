/** Delegates to one child, and says why that failed. */

import { defineAgent } from "longhaul";

const MiB = 1024 * 1024;
const policy = { retries: 0, escalate: false };

export default {
  agents: [
    defineAgent({
      name: "parent",
      description: "Delegates",
      run: (task) =>
        task
          .delegate("job", { to: process.env.CHILD, message: "x", policy })
          .catch(({ tries }) => tries[0].reason),
    }),
  ],
  limits: { mirroredBytes: 96 * MiB },
};
