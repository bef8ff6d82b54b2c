import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['target/', '.tools/', '**/dist/'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ['error', 'smart'],
      'no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  { files: ['web/**', 'src/**'], languageOptions: { globals: globals.browser } },
  // Node code also holds functions that it evaluates in a page.
  {
    ignores: ['web/**', 'src/**'],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
