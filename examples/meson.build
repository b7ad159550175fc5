executable('train', 'train.cc', dependencies: opreg)
