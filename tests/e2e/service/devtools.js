// devtools.js ADDRESS...: prints the names of the slices on each of these Performance pages,
// and whether its axis starts at the first of them.
const { setTimeout: sleep } = require('node:timers/promises');
const { withBrowser } = require('./browser');

// DevTools draws on a canvas, so ask the Perfetto viewer inside it what it has loaded.
async function whatIsShown() {
  const engine = Object.values(globalThis.globals?.engines ?? {}).at(-1) ?? [...globalThis.globals?.engines?.values() ?? []].at(-1);
  const result = await engine.query('select name from slice order by ts');
  const names = [];
  for (const row = result.iter({ name: 'str' }); row.valid(); row.next()) names.push(row.name);
  const axis = await engine.query('select start_ts = (select min(ts) from slice) as fits from trace_bounds');
  return { names, axisFits: axis.iter({ fits: 0 }).fits === 1 };
}

const addresses = process.argv.slice(2);
const deadline = Date.now() + 160000; // within the time that the test gives this script
withBrowser(addresses, async (context) => {
  // DevTools needs its large source map only for stack traces in its log.
  await context.route('**/*.wasm.map', (route) => route.abort());
  for (const address of addresses) {
    const page = await context.newPage();
    await page.goto(address);
    let shown;
    for (; !shown?.names.length && Date.now() < deadline; await sleep(500)) {
      const viewer = page.frames().find((frame) => frame.url().includes('perfetto'));
      shown = await viewer?.evaluate(whatIsShown).catch(() => undefined);
    }
    console.log(JSON.stringify(shown ?? null));
    await page.close();
  }
});
