import { sql } from "kysely";

/**
 * A store's tables and their columns, found by other means than the product's. On PostgreSQL,
 * Kysely would describe the schema of every test so far.
 */
export async function tablesOf(db, schema) {
  if (!schema) return db.withoutPlugins().introspection.getTables();

  const query = sql`SELECT table_name AS name, json_agg(json_build_object(
      'name', column_name, 'dataType', udt_name, 'isNullable', is_nullable = 'YES')) AS columns
    FROM information_schema.columns WHERE table_schema = ${schema} GROUP BY table_name`;
  return (await query.execute(db.withoutPlugins())).rows;
}
