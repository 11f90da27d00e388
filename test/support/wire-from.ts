import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { Wire } from "./wire.ts";

/** Calls from an address of its own. Its `Via` makes the server count as exposed. */
export class WireFrom extends Wire {
  constructor(url, localAddress, headers) {
    super(url, { via: "1.1 test", ...headers });
    this.localAddress = localAddress;
  }

  async http(method, path, body) {
    const { headers, localAddress } = this;
    const sending = request(this.url + path, { method, headers, localAddress });
    const [response] = await once(sending.end(JSON.stringify(body)), "response");
    return new Response(await text(response), { status: response.statusCode });
  }
}
