import { chromium } from "playwright-core";

/** The installed Chromium. No name resolves, so a page can reach nothing but 127.0.0.1. */
export function launchChromium(executablePath: string) {
  return chromium.launch({
    executablePath,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}
