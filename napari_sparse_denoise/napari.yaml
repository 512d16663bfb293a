name: napari-sparse-denoise
display_name: Sparse denoise
categories: ["Image Processing"]
contributions:
  commands:
    - id: napari-sparse-denoise.denoise
      title: Denoise
      python_name: napari_sparse_denoise.widgets.panels.denoise:DenoisePanel
    - id: napari-sparse-denoise.auto
      title: Auto
      python_name: napari_sparse_denoise.widgets.panels.registry:auto
    - id: napari-sparse-denoise.network
      title: Pretrained network
      python_name: napari_sparse_denoise.widgets.panels.registry:network
    - id: napari-sparse-denoise.low_rank
      title: Low rank
      python_name: napari_sparse_denoise.widgets.panels.registry:low_rank
    - id: napari-sparse-denoise.series
      title: Series
      python_name: napari_sparse_denoise.widgets.panels.registry:series
    - id: napari-sparse-denoise.ksvd
      title: K-SVD
      python_name: napari_sparse_denoise.widgets.panels.registry:ksvd
    - id: napari-sparse-denoise.ksvd_tv
      title: K-SVD + TV
      python_name: napari_sparse_denoise.widgets.panels.registry:ksvd_tv
    - id: napari-sparse-denoise.ddtf
      title: Tight frame
      python_name: napari_sparse_denoise.widgets.panels.registry:ddtf
    - id: napari-sparse-denoise.lssc
      title: LSSC
      python_name: napari_sparse_denoise.widgets.panels.registry:lssc
    - id: napari-sparse-denoise.ncsr
      title: NCSR
      python_name: napari_sparse_denoise.widgets.panels.registry:ncsr
    - id: napari-sparse-denoise.kpca
      title: Kernel PCA
      python_name: napari_sparse_denoise.widgets.panels.registry:kpca
    - id: napari-sparse-denoise.svr_median
      title: SVR median
      python_name: napari_sparse_denoise.widgets.panels.registry:svr_median
    - id: napari-sparse-denoise.check
      title: Check
      python_name: napari_sparse_denoise.widgets.panels.check:CheckPanel
    - id: napari-sparse-denoise.traces
      title: Traces
      python_name: napari_sparse_denoise.widgets.panels.traces:TracesPanel
    - id: napari-sparse-denoise.compare
      title: Compare
      python_name: napari_sparse_denoise.widgets.panels.compare:ComparePanel
    - id: napari-sparse-denoise.explorer
      title: Dictionary explorer
      python_name: napari_sparse_denoise.widgets.panels.explorer:ExplorerPanel
    - id: napari-sparse-denoise.batch
      title: Batch
      python_name: napari_sparse_denoise.widgets.panels.batch:BatchPanel
    - id: napari-sparse-denoise.read
      title: Open with calibration
      python_name: napari_sparse_denoise.widgets.files:get_reader
    - id: napari-sparse-denoise.write
      title: Save with calibration
      python_name: napari_sparse_denoise.widgets.files:write_image
    - id: napari-sparse-denoise.cells
      title: Noisy cells
      python_name: napari_sparse_denoise.widgets.samples:cells
    - id: napari-sparse-denoise.nuclei
      title: Noisy nuclei
      python_name: napari_sparse_denoise.widgets.samples:nuclei
    - id: napari-sparse-denoise.neurons
      title: Noisy neurons
      python_name: napari_sparse_denoise.widgets.samples:neurons
    - id: napari-sparse-denoise.head_ct
      title: Noisy head CT
      python_name: napari_sparse_denoise.widgets.samples:head_ct
  widgets:
    - command: napari-sparse-denoise.denoise
      display_name: Denoise
      tabify: true
    - command: napari-sparse-denoise.check
      display_name: Check
      tabify: true
    - command: napari-sparse-denoise.compare
      display_name: Compare
      tabify: true
    - command: napari-sparse-denoise.batch
      display_name: Batch
      tabify: true
    - command: napari-sparse-denoise.traces
      display_name: Traces
      tabify: true
    - command: napari-sparse-denoise.explorer
      display_name: Dictionary explorer
      tabify: true
    - command: napari-sparse-denoise.auto
      display_name: Auto
      tabify: true
    - command: napari-sparse-denoise.network
      display_name: Pretrained network
      tabify: true
    - command: napari-sparse-denoise.low_rank
      display_name: Low rank
      tabify: true
    - command: napari-sparse-denoise.series
      display_name: Series
      tabify: true
    - command: napari-sparse-denoise.ksvd
      display_name: K-SVD
      tabify: true
    - command: napari-sparse-denoise.ksvd_tv
      display_name: K-SVD + TV
      tabify: true
    - command: napari-sparse-denoise.ddtf
      display_name: Tight frame
      tabify: true
    - command: napari-sparse-denoise.lssc
      display_name: LSSC
      tabify: true
    - command: napari-sparse-denoise.ncsr
      display_name: NCSR
      tabify: true
    - command: napari-sparse-denoise.kpca
      display_name: Kernel PCA
      tabify: true
    - command: napari-sparse-denoise.svr_median
      display_name: SVR median
      tabify: true
  readers:
    - command: napari-sparse-denoise.read
      accepts_directories: true
      filename_patterns:
        ["*.nii", "*.nii.gz", "*.hdr", "*.hdr.gz", "*.mrc", "*.mrc.gz", "*.mrcs", "*.map",
         "*.map.gz", "*.rec", "*.st", "*.ali", "*.dcm", "*.dicom", "*.ima", "*.czi", "*.nd2",
         "*.lif", "*.h5", "*.hdf5", "*.hdf", "*.nwb", "*.ims", "*.companion.ome"]
  writers:
    - command: napari-sparse-denoise.write
      display_name: With calibration
      layer_types: [image]
      filename_extensions: [.ome.tif, .tif, .ome.zarr, .nii.gz, .nii, .mrc, .dcm]
  sample_data:
    - command: napari-sparse-denoise.cells
      key: cells
      display_name: Noisy cells (2D)
    - command: napari-sparse-denoise.nuclei
      key: nuclei
      display_name: Noisy nuclei (3D)
    - command: napari-sparse-denoise.neurons
      key: neurons
      display_name: Noisy neurons (movie)
    - command: napari-sparse-denoise.head_ct
      key: head_ct
      display_name: Noisy head CT (2D)
  submenus:
    - id: sparse_denoise
      label: Sparse denoise
    - id: sparse_denoise_methods
      label: One method
  menus:
    napari/layers/filter:
      - submenu: sparse_denoise
    sparse_denoise:
      - { command: napari-sparse-denoise.denoise, group: 1_main }
      - { command: napari-sparse-denoise.check, group: 1_main }
      - { command: napari-sparse-denoise.compare, group: 1_main }
      - { command: napari-sparse-denoise.batch, group: 1_main }
      - { command: napari-sparse-denoise.traces, group: 2_more }
      - { command: napari-sparse-denoise.explorer, group: 2_more }
      - { submenu: sparse_denoise_methods, group: 2_more@1 }
    sparse_denoise_methods:
      - command: napari-sparse-denoise.auto
      - command: napari-sparse-denoise.network
      - command: napari-sparse-denoise.low_rank
      - command: napari-sparse-denoise.series
      - command: napari-sparse-denoise.ksvd
      - command: napari-sparse-denoise.ksvd_tv
      - command: napari-sparse-denoise.ddtf
      - command: napari-sparse-denoise.lssc
      - command: napari-sparse-denoise.ncsr
      - command: napari-sparse-denoise.kpca
      - command: napari-sparse-denoise.svr_median
