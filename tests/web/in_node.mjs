// Calls a module's default export with the JSON on standard input, and prints its result.
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

console.log = console.error;
const script = await import(pathToFileURL(process.argv[2]));
const result = await script.default(JSON.parse(await text(process.stdin)));
process.stdout.write(JSON.stringify(result ?? null), () => process.exit(0));
