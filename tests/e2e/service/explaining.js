// explaining.js SCENARIO URI ARGUMENT...: the page explains a span, a long wait and a process's end.
const assert = require('node:assert');
const fs = require('node:fs');
const { expectEnd, runScenario, shows } = require('./browser');

const chooseRow = (page, name) => page.locator('#costs button', { hasText: name }).first().click();
const followLink = (page, text, index = 0) => page.locator('#links button', { hasText: text }).nth(index).click();

// How many pixels of the picture have the colour of one of the page's variables.
const inked = (variable) => {
  const canvas = document.getElementById('canvas');
  const [red, green, blue] = getComputedStyle(canvas).getPropertyValue(variable).match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((value, at) => at % 4 === 0 && value === red && data[at + 1] === green && data[at + 2] === blue).length;
};

async function stopAndTryAgain(page, uri, progress) {
  await page.locator(`${progress} progress`).waitFor();
  await page.locator(progress).getByRole('button', { name: 'Stop' }).click();
  await fetch(`${uri}hurry`);
  await shows(page, progress, 'Stopped');
  await page.locator(progress).getByRole('button', { name: 'Try again' }).click();
  await page.locator(progress).waitFor({ state: 'hidden' });
}

async function endAndDownload(page, input, directory, notice) {
  await page.selectOption('#last', 'All it holds');
  await page.click('#pause');
  await page.waitForURL(/from=/);
  await shows(page, '#costs', 'first');
  // A hidden tab asks for no picture, so only the word of the exit can bring the last events.
  await page.evaluate(() => Object.defineProperty(document, 'hidden', { value: true }));
  await page.click('#pause');
  expectEnd();
  fs.writeFileSync(input, 'spans\t1\tlast words\t1\nend\t1\nstop\n');
  await shows(page, '#problem', notice);
  const [download] = await Promise.all([page.waitForEvent('download'), page.click('#download')]);
  await download.saveAs(`${directory}/${download.suggestedFilename()}`);
}

runScenario({
  async arrows(page) {
    await chooseRow(page, 'post');
    await shows(page, '#links', /arrows to handle 100 ms, log 50.0 ms/);
    await followLink(page, 'handle');
    await shows(page, '#details', /handle 100 ms .*arrows from post 10.0 ms .*on thread 2/);
    await page.click('#fit');
    const { width } = await page.locator('#canvas').boundingBox();
    for (const [row, value] of ['lagMs 1.50 s (1,500)', 'sent_bytes 2.0 KiB (2,048)', 'users 3'].entries()) {
      await page.hover('#canvas', { position: { x: width / 2, y: 10 + 32 * row } });
      await page.getByText(value, { exact: true }).waitFor();
    }
  },

  async untimedCollections(page) {
    await chooseRow(page, 'request');
    await shows(page, '#links', /^why running 50.0 ms running includes any collections/);
  },

  async pieces(page) {
    await chooseRow(page, 'request');
    await shows(page, '#headline', 'of which this first piece');
    await shows(page, '#links', /^why .*suspended .*longest inside nap .*3 pieces/);
    await followLink(page, /^\d/, 2);
    await shows(page, '#headline', 'of which this piece');
    await followLink(page, 'nap');
    await shows(page, '#details', /nap .*why .*blocked .*inside .*request/);
    await page.locator('#waits').waitFor();
    assert(await page.evaluate(inked, '--blocked') > 100);
  },

  async stopping(page, uri) {
    await shows(page, '#costs', 'Work');
    await page.selectOption('#last', 'All it holds');
    await page.click('#pause');
    await page.waitForURL(/from=/);
    await fetch(`${uri}dawdle?after=0`);
    await page.selectOption('#panel', 'time');
    await stopAndTryAgain(page, uri, '#panel-progress');
    await shows(page, '#flame', 'Work');

    await fetch(`${uri}dawdle?after=0`);
    await page.reload();
    await stopAndTryAgain(page, uri, '#picture-progress');
    await shows(page, '#flame', 'Work');
  },

  async ending(page, input, directory) {
    await endAndDownload(page, input, directory, 'its process ended, and this picture has the last events');
    await shows(page, '#costs', 'last words');
    await page.hover('#table');
    await page.mouse.wheel(0, 100);
    await page.waitForFunction(() => document.getElementById('table').scrollTop > 0);
  },

  async endingUnkept(page, input, directory) {
    await endAndDownload(page, input, directory, 'later events than this picture’s are lost');
    await shows(page, '#costs', 'first');
  },
});
