// lint-scripts runs eslint with this, and says where its packages are.
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  // Tests run in Node, and hand functions to the page.
  { files: ['tests/**', 'tools/**'], languageOptions: { sourceType: 'commonjs', globals: globals.node } },
];
