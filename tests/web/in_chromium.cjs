// Calls a module's default export in a page, and prints its result. An uncaught error there fails.
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { chromium } = require("playwright-core");

async function main() {
  const job = JSON.parse(await text(process.stdin));
  const blank = createServer((_, response) => response.end("<!doctype html>"));
  await once(blank.listen(0, "127.0.0.1"), "listening");
  const browser = await chromium.launch({ executablePath: job.browser, args: ["--disable-gpu"] });
  try {
    const page = await browser.newPage();
    page.on("console", (message) => console.error(message.text()));
    page.on("pageerror", (error) => {
      console.error(error);
      process.exitCode = 1;
    });
    await page.goto(job.url ?? `http://127.0.0.1:${blank.address().port}/`);
    const result = await page.evaluate(
      async ([source, argument]) => {
        const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
        return JSON.stringify((await (await import(url)).default(argument)) ?? null);
      },
      [readFileSync(process.argv[2], "utf8"), job.argument],
    );
    process.stdout.write(result);
  } finally {
    await browser.close();
    blank.close();
  }
}

main();
