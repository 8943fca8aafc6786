/** This read-only folder, in every container, holds the guest (its PID 1), its probe and the interpreters' shims. */
export const GUEST_DIR = '/.fumehood';

/** The image of a template with root has a copy of all its files here, from which a writable system starts. */
export const SYSTEM_COPY_DIR = '/.fumehood-system';
