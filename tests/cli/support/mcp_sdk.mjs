// Starts the server that the arguments name under the official client, and lets a test drive that
// client: a request on each line of stdin, and its answer on a line of stdout.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, ...args] = process.argv.slice(1);
const client = new Client({ name: "tests", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const print = (message) => console.log(JSON.stringify(message));
const onprogress = (params) => print({ method: "notifications/progress", params });
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const answer =
    method === "tools/list"
      ? client.listTools()
      : client.callTool({ name: params.name, arguments: params.arguments }, { onprogress, timeout: 240_000 });
  print(await answer.then((result) => ({ id, result }), ({ code, message }) => ({ id, error: { code, message } })));
}
await client.close();
