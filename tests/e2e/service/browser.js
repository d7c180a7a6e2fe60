// Starts a Chromium that reaches only the given services on loopback.
const assert = require('node:assert');
const { chromium } = require('playwright-core');

const FLAGS = ['--no-sandbox', '--headless', '--disable-gpu', '--disable-quic', '--no-first-run',
  '--disable-background-networking', '--disable-component-update', '--disable-sync',
  '--no-proxy-server', '--enable-unsafe-swiftshader'];

// The address on loopback of a page that stands in for Perfetto's viewer, if the test has one.
const { STAND_IN } = process.env;
const VIEWER = 'ui.perfetto.dev';
FLAGS.push(`--host-resolver-rules=${STAND_IN ? `MAP ${VIEWER} ${STAND_IN}, ` : ''}MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`);

exports.withBrowser = async (addresses, work) => {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: FLAGS });
  const allowed = addresses.map((address) => new URL(address).origin);
  if (STAND_IN) allowed.push(`https://${VIEWER}`);
  try {
    const context = await browser.newContext({ locale: 'en-US', viewport: { width: 1200, height: 720 }, ignoreHTTPSErrors: Boolean(STAND_IN) });
    context.setDefaultTimeout(60000);
    const refused = [];
    await context.route((url) => !allowed.includes(url.origin), (route) => {
      refused.push(route.request().url());
      return route.abort();
    });
    await work(context, refused);
  } finally {
    await browser.close();
  }
};

exports.shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

// From then on, the browser itself logs each request that finds nobody there.
let serviceHasEnded = false;
exports.expectEnd = () => { serviceHasEnded = true; };
exports.endService = (pid) => {
  exports.expectEnd();
  process.kill(Number(pid));
};

const isExpected = (text) => serviceHasEnded && /^(Failed to load resource: net::|WebSocket connection to)/.test(text);

// For a script that is run as SCRIPT SCENARIO URI ARGUMENT... The page may log no error.
exports.runScenario = (scenarios) => {
  const [scenario, uri, ...rest] = process.argv.slice(2);
  return exports.withBrowser([uri], async (context, refused) => {
    const page = await context.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => {
      if (message.type() === 'error' && !isExpected(message.text())) errors.push(message.text());
    });
    await page.goto(uri);
    await scenarios[scenario](page, ...rest).finally(() => assert.deepEqual([errors, refused], [[], []]));
  });
};
