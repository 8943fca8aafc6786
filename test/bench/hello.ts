// The smallest program, so that what is measured is all that goes on around it.
import type { Product } from './product.js';

export const PYTHON = 'print(sum(range(101)))';
export const HELLO = '5050\n';

export const hello = (product: Product) => product.run({ language: 'python', code: PYTHON });
