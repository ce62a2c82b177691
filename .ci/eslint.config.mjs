// The report's scripts share one scope, so they are linted as the one script that the page gets.
import { createRequire } from 'node:module';

const require = createRequire(`${process.env.ESLINT_FOLDER}/`);

export default [
  require('@eslint/js').configs.recommended,
  { languageOptions: { sourceType: 'script', globals: require('globals').browser }, rules: { 'no-redeclare': ['error', { builtinGlobals: false }] } },
];
