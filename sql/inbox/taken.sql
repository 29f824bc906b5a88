SELECT segment FROM inbox
