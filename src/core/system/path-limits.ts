// Linux's limits on a path, and on each name in it. Neither counts the closing NUL.
export const MAX_PATH_BYTES = 4095;
export const MAX_NAME_BYTES = 255;
