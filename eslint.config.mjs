import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    files: ["user/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      // A page's scripts are joined into one scope. tsc sees them together, and checks the names.
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Text from the target must stay text: use element().",
        })),
      ],
    },
  },
];
