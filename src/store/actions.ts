import { Queries } from "./queries.ts";
import type { ActionRow } from "./rows.ts";

/** What operators did. It is kept beside the log, which takes nothing once its task has ended. */
export class ActionQueries extends Queries {
  async add(action: ActionRow): Promise<void> {
    await this.db
      .insertInto("actions")
      .values(action)
      .returning(this.adapter.durably().as("isDurable"))
      .execute();
  }

  async remove({ taskId, id }: ActionRow): Promise<void> {
    await this.db.deleteFrom("actions").where("taskId", "=", taskId).where("id", "=", id).execute();
  }

  ofTask(taskId: string): Promise<ActionRow[]> {
    return this.db
      .selectFrom("actions")
      .selectAll()
      .where("taskId", "=", taskId)
      .orderBy("id")
      .execute();
  }
}
