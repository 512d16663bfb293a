"""The references that a methods paragraph cites."""

AHARON = (
    "M. Aharon, M. Elad and A. Bruckstein, K-SVD: an algorithm for designing overcomplete "
    "dictionaries for sparse representation, IEEE Trans. Signal Process. 54(11), 2006."
)
BAKIR = "G. Bakir, J. Weston and B. Schölkopf, Learning to find pre-images, NIPS 16, 2004."
BUCHANAN = (
    "E. K. Buchanan et al., Penalized matrix decomposition for denoising, compression, and "
    "improved demixing of functional imaging data, arXiv:1807.06203, 2018."
)
CAI_JI = (
    "J.-F. Cai, H. Ji, Z. Shen and G.-B. Ye, Data-driven tight frame construction and image "
    "denoising, Appl. Comput. Harmon. Anal. 37(1), 2014."
)
CAI_YANMEI = (
    "Y. Cai, A new median filter algorithm based on support vector machine, Hohai University "
    "(in Chinese)."
)
CHAMBOLLE = (
    "A. Chambolle, An algorithm for total variation minimization and applications, "
    "J. Math. Imaging Vis. 20, 2004."
)
DONG = (
    "W. Dong, L. Zhang, G. Shi and X. Li, Nonlocally centralized sparse representation for image "
    "restoration, IEEE Trans. Image Process. 22(4), 2013."
)
ELAD = (
    "M. Elad and M. Aharon, Image denoising via sparse and redundant representations over learned "
    "dictionaries, IEEE Trans. Image Process. 15(12), 2006."
)
FOI = (
    "A. Foi, Noise estimation and removal in MR imaging: the variance-stabilization approach, "
    "IEEE International Symposium on Biomedical Imaging, 2011."
)
GU = (
    "S. Gu, L. Zhang, W. Zuo and X. Feng, Weighted nuclear norm minimization with application to "
    "image denoising, CVPR 2014."
)
HERBRETEAU = (
    "S. Herbreteau and C. Kervrann, Linear combinations of patches are unreasonably effective for "
    "single-image denoising, IEEE Trans. Image Process. 33, 2024."
)
JIA = (
    "Y. Jia, Image denoising based on kernel principal component analysis, Science Technology "
    "and Engineering, 2009 (in Chinese)."
)
KWOK = (
    "J. T. Kwok and I. W. Tsang, The pre-image problem in kernel methods, "
    "IEEE Trans. Neural Netw. 15(6), 2004."
)
MAIRAL = (
    "J. Mairal, F. Bach, J. Ponce, G. Sapiro and A. Zisserman, Non-local sparse models for image "
    "restoration, ICCV 2009."
)
MAKITALO = (
    "M. Mäkitalo and A. Foi, Optimal inversion of the generalized Anscombe transformation for "
    "Poisson-Gaussian noise, IEEE Trans. Image Process. 22(1), 2013."
)
MIKA = (
    "S. Mika, B. Schölkopf, A. Smola, K.-R. Müller, M. Scholz and G. Rätsch, Kernel PCA and "
    "de-noising in feature spaces, NIPS 11, 1999."
)
PANG = (
    "T. Pang, H. Zheng, Y. Quan and H. Ji, Recorrupted-to-recorrupted: unsupervised deep learning "
    "for image denoising, CVPR 2021."
)
RONNEBERGER = (
    "O. Ronneberger, P. Fischer and T. Brox, U-Net: convolutional networks for biomedical image "
    "segmentation, MICCAI 2015."
)
VERAART = (
    "J. Veraart, D. S. Novikov, D. Christiaens, B. Ades-aron, J. Sijbers and E. Fieremans, "
    "Denoising of diffusion MRI using random matrix theory, NeuroImage 142, 2016."
)
ZHANG_FFDNET = (
    "K. Zhang, W. Zuo and L. Zhang, FFDNet: toward a fast and flexible solution for CNN-based "
    "image denoising, IEEE Trans. Image Process. 27(9), 2018."
)
ZHANG = (
    "X. Zhang, J. Ma and L. Wu, A total-variation image denoising method based on overcomplete "
    "dictionary learning (in Chinese; our translation), 2017, "
    "doi:10.14081/j.cnki.hgdxb.2017.01.001."
)
