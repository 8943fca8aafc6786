// Rules that the console's page applies as well as the api. The page bundles this file, so it imports nothing.

export const KEY_NAME_PATTERN = /^[a-zA-Z0-9][\w.-]{0,63}$/;
export const EXECUTION_ID_PATTERN = /^ex_[0-9a-f]{24}$/;
export const USAGE_RETENTION_DAYS = 400;
