// The last rule that matches decides, so these go first: any rule of the user's own still wins.
export const FmlockWorktrees = async () => ({
  config: async (config) => {
    if (typeof config.permission === "string") return;
    const own = config.permission?.external_directory;
    const allowed = Object.fromEntries(FOLDERS.map((folder) => [`${folder}/*`, "allow"]));
    if (own === undefined) config.permission = { external_directory: allowed, ...config.permission };
    else if (typeof own === "object" && !("*" in config.permission)) {
      config.permission.external_directory = { ...allowed, ...own };
    }
  },
});
