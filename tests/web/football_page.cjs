// Plays the football page as a person would, and prints what it showed. Arguments: browser, link.
const { chromium } = require("playwright-core");

(async () => {
  const [executablePath, link, shots] = process.argv.slice(2);
  const browser = await chromium.launch({ executablePath, args: ["--no-sandbox"] });
  const page = await browser.newPage({ viewport: { width: 390, height: 720 }, hasTouch: true });
  const seen = { errors: [] };
  page.on("pageerror", (error) => seen.errors.push(String(error)));
  const text = async (id) => {
    await page.waitForFunction((id) => document.getElementById(id).textContent, id);
    return page.textContent(`#${id}`);
  };
  await page.goto(link);
  await page.fill("#name", "<b>Zoë</b>");
  await page.fill("#code", "AAAA AAAA");
  await page.click("#join");
  seen.refused = await text("problem");
  if (shots) await page.screenshot({ path: `${shots}/menu.png` });

  await page.fill("#code", "");
  await page.click("#quick");
  seen.code = await text("match");
  seen.clock = await text("clock");
  await page.keyboard.down("ArrowUp");
  await page.waitForTimeout(500);
  await page.keyboard.up("ArrowUp");
  seen.network = await text("network");
  if (shots) await page.screenshot({ path: `${shots}/phone.png` });

  await page.setViewportSize({ width: 1000, height: 680 });
  await page.reload();
  await text("clock");
  seen.again = await text("match");
  if (shots) await page.screenshot({ path: `${shots}/desk.png` });
  console.log(JSON.stringify(seen));
  await browser.close();
})();
