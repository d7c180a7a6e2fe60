// page.js SCENARIO URI ARGUMENT...: uses the page as a person would. test_page.py sets the VM up.
const assert = require('node:assert');
const fs = require('node:fs');
const { endService, runScenario, shows } = require('./browser');

const paintedPixels = (page) => page.locator('#canvas').evaluate((canvas) =>
  new Uint32Array(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.buffer)
    .filter(Boolean).length);

async function findCulprit(page) {
  await shows(page, '#costs tr:first-child', 'Culprit');
  await page.locator('#costs button').first().press('Enter');
  await shows(page, '#headline', /^Culprit [\d.]+ m?s GC$/);
  assert(await paintedPixels(page) > 10000);
}

async function handToPerfetto(page, directory) {
  const [viewer] = await Promise.all([page.waitForEvent('popup'), page.click('#perfetto')]);
  const handed = await (await viewer.waitForFunction(() => window.handed)).jsonValue();
  assert.equal(await viewer.evaluate(() => document.referrer), '');
  fs.writeFileSync(`${directory}/handed.pftrace`, Buffer.from(handed));
}

const scenarios = {
  async investigate(page, markup, directory) {
    await shows(page, '#subject', markup);
    await shows(page, '#counts', '7 events kept');
    await page.keyboard.press('Space');
    await shows(page, '#pause', 'Resume');
    await findCulprit(page);

    const range = await page.textContent('#range');
    await page.keyboard.press('w');
    assert.notEqual(await page.textContent('#range'), range);
    await page.getByRole('button', { name: 'Fit' }).click();
    await page.locator('#costs button', { hasText: markup }).click();
    await shows(page, '#details', `of ${markup}`);
    await page.locator('#stage').press('ArrowDown');
    await shows(page, '#details', 'Child');
    assert.equal(await page.locator('img').count(), 1);

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    assert.notEqual(await background(), light);

    await page.setViewportSize({ width: 380, height: 720 });
    for (const selector of ['html', '#details', '#table'])
      assert(await page.locator(selector).evaluate((node) => node.scrollWidth <= node.clientWidth), selector);

    await page.getByLabel('GC').press('Space');
    const [download] = await Promise.all([page.waitForEvent('download'), page.click('#download')]);
    await download.saveAs(`${directory}/${download.suggestedFilename()}`);
    await handToPerfetto(page, directory);
  },

  async search(page, pid) {
    await shows(page, '#isolates-note', 'Showing 100 of 5,001');
    await page.keyboard.press('/');
    await page.keyboard.type('ant-4321');
    await page.waitForFunction(() => document.querySelectorAll('#isolates li').length === 2);
    await page.keyboard.press('Enter');
    await shows(page, '#subject', 'tenant-4321');
    await shows(page, '#costs', 'Request');
    await page.keyboard.press('ArrowUp');
    await shows(page, '#counts', '10,007 events kept');
    endService(pid);
    await shows(page, '#problem', 'The service has gone');
  },

  async namesakes(page) {
    await shows(page, '#costs tr', 'area shapes.lua:4');
    await shows(page, '#costs tr', 'area shapes.lua:3');
    await page.locator('#costs button', { hasText: 'fetch async' }).click();
    await shows(page, '#headline', /^fetch [\d.]+ m?s Script$/);
    await page.locator('#costs button', { hasText: 'request' }).click();
    await shows(page, '#details', /^request [\d.]+ m?s, of which this first piece/);
  },

  async hang(page) {
    await page.locator('#costs button', { hasText: 'Deadlocked' }).click();
    await shows(page, '#details', /^Deadlocked open for/);
  },

  async view(page) {
    await shows(page, 'h1', 'saved.json');
    await findCulprit(page);
    assert(await page.isHidden('#pause') && await page.isHidden('#streams'));
  },
};

runScenario(scenarios);
