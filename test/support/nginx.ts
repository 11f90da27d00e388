import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "./ports.ts";

/** nginx in front of `upstream`, with its defaults but for `directives`. It may not be listening yet. */
export async function spawnNginx(nginx, folder, upstream, directives) {
  const port = await freePort();
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log stderr;
     events {}
     http {
       access_log off;
       ${temporary.map((name) => `${name}_temp_path ${name};`).join(" ")}
       server {
         listen 127.0.0.1:${port};
         location / {
           proxy_pass ${upstream};
           proxy_set_header Host $http_host;
           ${directives}
         }
       }
     }`,
  );

  const child = spawn(nginx, ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], {
    stdio: "ignore",
  });
  return { child, url: `http://127.0.0.1:${port}` };
}
