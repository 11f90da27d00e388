import { Queries } from "./queries.ts";

/** Facts about the store as a whole. */
export class SettingQueries extends Queries {
  async get(name: string): Promise<string | undefined> {
    const row = await this.db
      .selectFrom("settings")
      .select("value")
      .where("name", "=", name)
      .executeTakeFirst();
    return row?.value;
  }

  /** Gives the value in force: of nodes that set one together, the first wins. */
  async setOnce(name: string, value: string): Promise<string> {
    await this.db
      .insertInto("settings")
      .values({ name, value })
      .onConflict((conflict) => conflict.doNothing())
      .returning(this.adapter.durably().as("isDurable"))
      .execute();
    return (await this.get(name)) ?? value;
  }

  /** False if the setting is no longer `old`. */
  async replace(name: string, old: string, value: string): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable("settings")
      .set({ value })
      .where("name", "=", name)
      .where("value", "=", old)
      .where(this.adapter.durably())
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }
}
