import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { TLSSocket } from "node:tls";
import { listen } from "../../support/listen.ts";
import { query } from "../../support/postgres.ts";
import { freshPostgres } from "../../support/stores.ts";

const MAKE_CERTIFICATE =
  "req -x509 -newkey ed25519 -nodes -subj /CN=db -addext subjectAltName=DNS:localhost -keyout db.key -out db.crt";

/**
 * An empty database that the terminal can reach with `sslmode=verify-full`. The shared server has
 * no TLS, so a proxy adds it. `address` is what stands between the URL's `//` and its `?`.
 */
export async function databaseFor(terminal) {
  const shared = new URL(freshPostgres());
  const name = `manual_${randomBytes(6).toString("hex")}`;
  await query(shared.href, `CREATE DATABASE ${name}`);

  execFileSync("openssl", MAKE_CERTIFICATE.split(" "), { cwd: terminal.folder, stdio: "ignore" });
  const [key, cert] = ["db.key", "db.crt"].map((file) => readFileSync(terminal.path(file)));
  terminal.env.NODE_EXTRA_CA_CERTS = terminal.path("db.crt");

  const proxy = createServer((socket) => {
    // A client first asks whether it may use TLS, and "S" says that it may.
    socket
      .on("error", () => {})
      .once("data", () => {
        socket.write("S");
        const secure = new TLSSocket(socket, { isServer: true, key, cert });
        pipeline(secure, connect(Number(shared.port), shared.hostname), secure, () => {});
      });
  });
  const { port } = new URL((await listen(proxy)).url);

  return {
    address: `${shared.username}:${shared.password}@localhost:${port}/${name}`,
    async taskIds() {
      const rows = await query(new URL(name, shared).href, "SELECT id FROM longhaul_store.tasks");
      return rows.map(({ id }) => id);
    },
  };
}
