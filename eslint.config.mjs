import js from "@eslint/js";
import typescript from "typescript-eslint";

// Text from a board must stay text, so nothing may turn a string into markup.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Build elements, and set textContent.",
}));

export default typescript.config(js.configs.recommended, {
  files: ["**/*.ts"],
  extends: [typescript.configs.strictTypeChecked],
  languageOptions: { parserOptions: { project: "tsconfig.json" } },
  rules: {
    "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    "max-len": ["error", { code: 100 }],
    "no-restricted-properties": ["error", ...markup],
  },
});
