import typescript from "typescript-eslint";

export default typescript.config(typescript.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: process.cwd() } },
});
