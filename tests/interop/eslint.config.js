// Paths start at the root of the repository, where `./dev lint` runs the linter.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["{tests,bench}/**/*.{js,mjs}"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["http/page/*.js"], languageOptions: { globals: globals.browser } },
];
