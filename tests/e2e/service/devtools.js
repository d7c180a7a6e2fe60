// devtools.js ADDRESS...: prints the names of the slices on each of these Performance pages.
const { setTimeout: sleep } = require('node:timers/promises');
const { withBrowser } = require('./browser');

// DevTools draws on a canvas, so ask the Perfetto viewer inside it what it has loaded.
async function sliceNames() {
  const engine = Object.values(globalThis.globals?.engines ?? {}).at(-1) ?? [...globalThis.globals?.engines?.values() ?? []].at(-1);
  const result = await engine.query('select name from slice order by ts');
  const names = [];
  for (const row = result.iter({ name: 'str' }); row.valid(); row.next()) names.push(row.name);
  return names;
}

const addresses = process.argv.slice(2);
const deadline = Date.now() + 160000; // within the time that the test gives this script
withBrowser(addresses, async (context) => {
  // DevTools needs its large source map only for stack traces in its log.
  await context.route('**/*.wasm.map', (route) => route.abort());
  for (const address of addresses) {
    const page = await context.newPage();
    await page.goto(address);
    let names;
    for (; !names?.length && Date.now() < deadline; await sleep(500)) {
      const viewer = page.frames().find((frame) => frame.url().includes('perfetto'));
      names = await viewer?.evaluate(sliceNames).catch(() => undefined);
    }
    console.log(JSON.stringify(names ?? null));
    await page.close();
  }
});
