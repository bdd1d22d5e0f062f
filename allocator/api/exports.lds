{
  global: tarn[A-Z]*;
  local: *;
};
