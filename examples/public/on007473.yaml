# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: on007473
bids: on007473
tasks:
  CCW001: {paradigm: checkerboard}
  CCW002: {paradigm: checkerboard}
  CCW003: {paradigm: checkerboard}
  HW001: {paradigm: passive listening}
  HW002: {paradigm: passive listening}
  HWM001: {paradigm: passive listening}
  HWM002: {paradigm: passive listening}
  HWM003: {paradigm: passive listening}
  MOT001: {paradigm: motor task}
  MOT002: {paradigm: motor task}
  MOV001: {paradigm: movie viewing}
  MOV002: {paradigm: movie viewing}
  MOV003: {paradigm: movie viewing}
  MOV004: {paradigm: movie viewing}
  MOV005: {paradigm: movie viewing}
  MOV006: {paradigm: movie viewing}
  MOV007: {paradigm: movie viewing}
  MOV008: {paradigm: movie viewing}
  MOV009: {paradigm: movie viewing}
