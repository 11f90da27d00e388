import { startPostgres } from "./postgres.ts";
import { install, PROGRAMS, program } from "./programs.ts";

/** Installs what is missing, and starts the PostgreSQL server that most tests share. */
export default async function setUp(project) {
  for (const name of Object.keys(PROGRAMS)) await install(name);

  const postgres = (await program("initdb")) && (await startPostgres());
  project.provide("postgresUrl", postgres?.url);
  return () => postgres?.stop();
}
