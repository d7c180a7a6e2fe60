// exploring.js SCENARIO URI ARGUMENT...: finds things in the page. test_exploring.py sets it up.
const assert = require('node:assert');
const { endService, runScenario, shows } = require('./browser');

const chooseRow = (page, name) => page.locator('#costs button', { hasText: name }).first().click();
const headline = (page, text) => shows(page, '#headline', text);
const addressHas = (page, pattern) => page.waitForURL(({ hash }) => pattern.test(hash));

const tableIs = (page, names) => page.waitForFunction((expected) =>
  [...document.querySelectorAll('#costs button')].map((button) => button.firstChild.data).join() === expected, names.join());

async function fit(page) {
  await page.click('#fit');
  await addressHas(page, /from=0&to=1000000000/);
}

async function pointAt(page, share, y) {
  const { width } = await page.locator('#canvas').boundingBox();
  await page.hover('#canvas', { position: { x: width * share, y } });
}

// Along the top of the first lane, where there is no text, only hatching and the grid leave ink.
const onlyTheStartIsHatched = (page) => page.waitForFunction(() => {
  const canvas = document.getElementById('canvas');
  const inked = (x, width) => new Uint32Array(canvas.getContext('2d').getImageData(x, 1, width, 1).data.buffer).filter(Boolean).length;
  return inked(0, 3) === 3 && inked(canvas.width - 12, 12) < 3;
});

async function find(page, text) {
  await page.fill('#search', text);
  await page.press('#search', 'Enter');
}

const ask = async (uri, method) => (await (await fetch(uri + method)).json()).result;

async function detailsAreWhole(page) {
  await chooseRow(page, 'download');
  await shows(page, '#details', /^download 500 ms net .*path \/a.*outcome refused/);
  await fit(page);
  await chooseRow(page, 'wide');
  await shows(page, '#facts', /at 0\.400000 s on first key0 0 .* key19 19 query x{900} code 418 inside turn/);
  await shows(page, '#links', 'why'); // the details are redrawn until that has come
  await page.getByText('code 418').scrollIntoViewIfNeeded();
  assert(await page.locator('#details').evaluate((node) => node.scrollWidth <= node.clientWidth));
}

async function countersShowTheirValues(page) {
  await fit(page);
  await chooseRow(page, 'turn');
  await shows(page, '#facts', 'on first');
  await pointAt(page, 0.9, 10);
  await headline(page, /^backlog 7$/);
  await pointAt(page, 0.2512, 10);
  await headline(page, /^backlog 4,000$/);
}

async function selectionAndViewLast(page) {
  await fit(page);
  await find(page, 'TASK');
  await shows(page, '#matches', '1 of 2');
  await shows(page, '#facts', 'owner second');
  await page.click('#next');
  await shows(page, '#matches', '2 of 2');
  await shows(page, '#facts', /on first owner first/);
  await addressHas(page, /length=50000000/);
  await page.click('#previous');
  await shows(page, '#facts', /on second owner second/);
  await addressHas(page, /from=75000000&to=325000000.*length=200000000/);
  await page.reload();
  await shows(page, '#facts', /on second owner second/);
  await shows(page, '#range', '250 ms in view');
  assert.deepEqual(await page.locator('#window').evaluate(({ style }) => [style.left, style.width]), ['7.5%', '25%']);
  await page.click('#overview');
  await addressHas(page, /from=37\d{7}&/);
  await find(page, 'refused');
  await headline(page, 'download');
  await find(page, 'key19');
  await headline(page, 'wide');
  await find(page, 'nowhere');
  await shows(page, '#matches', 'no match');
}

async function tableSortsAndFilters(page) {
  await fit(page);
  await tableIs(page, ['turn', 'task', 'wide', 'download']);
  await page.getByRole('button', { name: 'Count' }).click();
  await tableIs(page, ['task', 'turn', 'wide', 'download']);
  // A finger that scrolls the table is pressed, but never released.
  await page.dispatchEvent('#costs', 'pointerdown');
  await page.fill('#costs-filter', 'NET');
  await page.dispatchEvent('#costs', 'pointercancel');
  await tableIs(page, ['download']);
  await page.fill('#costs-filter', '');
  await tableIs(page, ['task', 'turn', 'wide', 'download']);
  for (const width of [1101, 901, 761, 380]) {
    await page.setViewportSize({ width, height: 720 });
    assert((await page.locator('#table th').first().boundingBox()).width > 120, `names at ${width}`);
    assert(await page.locator('html').evaluate((node) => node.scrollWidth <= node.clientWidth), `page at ${width}`);
  }
}

async function staleAddressesLeadOn(page) {
  const open = async (fields) => {
    const address = page.url().replace(/#.*/, `#${fields}`);
    await page.goto('about:blank');
    await page.goto(address);
  };
  await open('from=0&to=500000000&start=7&length=9&name=overwritten&stream=app');
  await headline(page, 'Point at a span');
  await open('isolate=99');
  await shows(page, '#subject', 'This isolate has ended');
  await page.click('#isolates li');
  await shows(page, '#costs', 'turn');
}

const boxIsDrawn = (page, title) => page.locator(`#flame [title^="${title}"]`).first().waitFor();

runScenario({
  async file(page) {
    await detailsAreWhole(page);
    await countersShowTheirValues(page);
    await selectionAndViewLast(page);
    await tableSortsAndFilters(page);
    await page.selectOption('#panel', 'time');
    await boxIsDrawn(page, 'turn 1.00 s 83.3%');
    await page.check('#inverted');
    await boxIsDrawn(page, 'task 250 ms');
    await page.click('#flame [title^="task"]');
    assert.deepEqual(await page.locator('#flame button').allTextContents(), ['task', 'turn']);
    await staleAddressesLeadOn(page);
  },

  async crowd(page) {
    await shows(page, '#caveat', 'cut short');
    await shows(page, '#costs-note', 'Showing 50 of 151');
    await page.click('#more-costs');
    await chooseRow(page, 'needle');
    await shows(page, '#facts', 'on thread 150');
    await shows(page, '#page', 'rows 3 of 3');
    await page.locator('#rows').evaluate((rows) => rows.scrollTo(0, 0));
    await pointAt(page, 0.6, 10);
    await headline(page, /^gauge\d+ \d+$/);
    await page.click('#earlier-rows');
    await shows(page, '#page', 'rows 2 of 3');
  },

  async long(page, calls) {
    await chooseRow(page, 'fib');
    await shows(page, '#facts', /^from .*calls\.lua:1 at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6} /);
    await find(page, 'fib');
    await shows(page, '#matches', `1 of ${calls}`);
    await page.click('#previous');
    await shows(page, '#matches', `${calls} of ${calls}`);
  },

  async slowest(page) {
    await page.selectOption('#panel', 'allocated');
    await shows(page, '#flame-note', /iB allocated$/);
    await boxIsDrawn(page, 'hoard');
    await page.selectOption('#panel', 'slowest');
    await page.locator('#slowest h2:has-text("Still open") ~ button', { hasText: 'route /never' }).waitFor();
    await page.locator('#slowest button', { hasText: 'route /nap' }).click();
    await shows(page, '#details', /why .*blocked [\d.]+ m?s.* at .* route \/nap/);
  },

  async svg(page) {
    for (const [words, result] of [['level1', /^"level1" takes/], ['absent', /^no match for "absent"$/]]) {
      page.once('dialog', (dialog) => dialog.accept(words));
      await page.keyboard.press('/');
      await shows(page, '#status', result);
    }
    for (const selector of ['#boxes > :first-child', '#status']) {
      const { y, height } = await page.locator(selector).boundingBox();
      assert(y >= 0 && y + height <= page.viewportSize().height, selector);
    }
  },

  async switches(page, uri) {
    await shows(page, '#isolates-note', 'Showing 100');
    await page.fill('#filter', '#137');
    await shows(page, '#isolates', 'tenant-135');
    await page.locator('#filter').evaluate((box) => {
      box.value = 'tenant-2';
      box.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter' }));
    });
    await shows(page, '#subject', /^tenant-2$/);
    await addressHas(page, /isolate=4/);
    await page.reload();
    await shows(page, '#subject', /^tenant-2$/);
    await page.selectOption('#last', 'Last 100 ms');
    await shows(page, '#empty', 'No events in this time');
    await shows(page, '#no-costs', 'No span is in view');
    await page.click('#all-isolates');
    await page.locator('[value=Embedder]:indeterminate').waitFor();
    assert.equal(await page.locator('#streams :indeterminate').count(), 1);
    await page.getByLabel('Threads').click();
    await page.getByLabel('Compiler').click();
    await page.keyboard.press('Space');
    await shows(page, '#pause', 'Resume');
    while ((await ask(uri, 'getVMTimelineFlags')).recordedStreams.includes('Compiler')) await shows(page, '#pause', 'Resume');
  },

  async paused(page, uri, pid, directory) {
    await page.selectOption('#last', 'All it holds');
    await shows(page, '#counts', 'a ring is full');
    await chooseRow(page, 'Stuck');
    await shows(page, '#facts', 'at ');
    await shows(page, '#range', 'hatched time is not covered');
    await onlyTheStartIsHatched(page);

    await ask(uri, 'clearVMTimeline');
    await page.click('#isolates li');
    await find(page, 'Kept');
    await headline(page, 'Kept');
    for (const format of ['json', 'json.gz', 'pftrace', 'timeline']) {
      await page.selectOption('#format', format);
      const [download] = await Promise.all([page.waitForEvent('download'), page.click('#download')]);
      await download.saveAs(`${directory}/${download.suggestedFilename()}`);
    }

    process.kill(Number(pid), 'SIGSTOP');
    await page.locator('#silence').waitFor();
    process.kill(Number(pid), 'SIGCONT');
    await page.locator('#silence').waitFor({ state: 'hidden' });

    endService(pid);
    await shows(page, '#problem', 'The service has gone');
    assert.equal(await page.getAttribute('#download', 'href'), null);
    assert(await page.isDisabled('#search') && await page.locator('#table table').evaluate((node) => node.inert));

    // With the service gone, nothing else uses the clock. Each run here seems to take 5 s.
    const pauses = await page.evaluate(async () => {
      const { repeat } = await import('./connection.js');
      const asked = [];
      let now = 0;
      performance.now = () => now;
      window.setTimeout = (work, pause) => pause >= 500 && asked.push(pause);
      const run = repeat(500, async () => Boolean(now += 5000));
      await run();
      await run();
      return asked;
    });
    assert.deepEqual(pauses, [500, 40000]);
  },
});
